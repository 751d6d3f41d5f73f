# Not called BUILD_FROM: older Supervisors would replace that with an image that has no Python.
ARG PYTHON_IMAGE=python:3.13-slim-trixie
FROM ${PYTHON_IMAGE}

COPY requirements.txt /usr/src/ripresa/
RUN python3 -m pip install --no-cache-dir --no-deps --only-binary :all: \
    --requirement /usr/src/ripresa/requirements.txt

COPY pyproject.toml /usr/src/ripresa/
COPY addon /usr/src/ripresa/addon
# The base image has no bytecode for the standard library, and every start is in a new container.
# Loading the commands here compiles what they use once, instead of at each boot.
RUN python3 -m pip install --no-cache-dir --no-deps /usr/src/ripresa \
    && python3 -c "import aiohttp.web" \
    && ripresa --help

ENV RIPRESA_DATA=/data RIPRESA_FLOWS=/config

# Seldom, because Docker writes each result to disk. The keeper notices a freeze by itself.
HEALTHCHECK --interval=5m --start-period=2m --retries=2 \
    CMD ["python3", "-m", "ripresa.runtime.keeper"]
CMD ["python3", "-m", "ripresa.runtime.keeper", "ripresa", "serve"]
