description: Starts one child and leaves it, then awaits another.
mode: parallel
max: 100
sequence:
  - delay: "{{ 2 * pace }}"
  - start_flows: {flow: treat, inputs: [{tag: "{{ tag }}-free"}]}
  - run_flow: {flow: pellets, input: {tag: "{{ tag }}-awaited"}}
