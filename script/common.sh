# Sourced by the scripts beside it, from the repository's root.

# Compiling at every start would cost time and memory that an installed copy never spends.
unset PYTHONDONTWRITEBYTECODE

find_python() {
    local name
    for name in python3 python3.14 python3.13 python3.12 python3.11; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$name"
            return
        fi
    done
    echo "Ripresa needs Python 3.11 or newer on the PATH." >&2
    return 1
}

# use_venv FOLDER EXTRAS: activate a virtual environment that holds this checkout with those extras.
use_venv() {
    local folder=$1 extras=$2 python
    local stamp="$folder/installed-$extras"
    if [ ! -x "$folder/bin/pip" ]; then
        python=$(find_python)
        "$python" -m venv "$folder"
    fi
    if ! cmp -s pyproject.toml "$stamp"; then
        echo "Installing Ripresa into $folder" >&2
        "$folder/bin/pip" install --quiet --disable-pip-version-check --no-compile \
            --editable ".[$extras]"
        cp pyproject.toml "$stamp"
    fi
    # shellcheck disable=SC1091
    . "$folder/bin/activate"
}

# need_program PROGRAM PACKAGE: install a system package unless its program is there already.
need_program() {
    local program=$1 package=$2 sudo=
    if PATH="$PATH:/usr/sbin:/usr/local/sbin:/opt/homebrew/sbin" command -v "$program" >/dev/null; then
        return
    fi
    echo "Installing $package" >&2
    [ "$(id -u)" = 0 ] || sudo=sudo
    if command -v apt-get >/dev/null; then
        # Installers run side by side, and apt serves one at a time.
        flock "${BASH_SOURCE[0]}" $sudo env DEBIAN_FRONTEND=noninteractive \
            sh -c 'apt-get update -qq && apt-get install -y -qq "$0"' "$package" >/dev/null
    elif command -v dnf >/dev/null; then
        $sudo dnf install -y -q "$package"
    elif command -v apk >/dev/null; then
        $sudo apk add -q "$package"
    elif command -v brew >/dev/null; then
        brew install "$package"
    else
        echo "Install $package with your package manager, then run this again." >&2
        return 1
    fi
}
