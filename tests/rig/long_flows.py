"""Flows whose input `size` says how long they are, and whose result is how much they did."""

_COUNT = 'variables: {done: "{{ done + 1 }}"}'
_WRITE = 'write: {topic: counter/set, payload: "{{ done }}"}'


def _for_each(max_parallel, *steps):
    return f"""
        variables: {{done: 0}}
        sequence:
          - for_each:
              items: "{{{{ range(size) | list }}}}"
              max_parallel: {max_parallel}
              collect: "{{{{ item }}}}"
              sequence: [{", ".join(steps)}]
            response_variable: items
          - variables: {{done: "{{{{ items | length }}}}"}}
          - {{stop: done, response_variable: done}}
    """


def _loop(*steps):
    return f"""
        variables: {{done: 0}}
        sequence:
          - repeat: {{count: "{{{{ size }}}}", sequence: [{", ".join(steps)}]}}
          - {{stop: done, response_variable: done}}
    """


_OWN = 'variables: {own: "{{ item }}"}'
_DELAY = 'delay: "{{ 0.1 + item / 1000 }}"'
# By name: the full size, and the flow.
LONG_FLOWS = {
    "for_each, pure": (1000, _for_each(4, _OWN)),
    "for_each, a write each": (1000, _for_each(4, _OWN, _WRITE)),
    "for_each, all at once, a write each": (1000, _for_each(1000, _OWN, _WRITE)),
    "for_each, all at once, a delay each": (1000, _for_each(1000, _DELAY)),
    "loop, pure": (10_000, _loop(_COUNT)),
    "loop, a write each": (10_000, _loop(_COUNT, _WRITE)),
}
