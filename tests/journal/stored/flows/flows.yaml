sequence:
  - for_each:
      items: [one, two, three]
      max_parallel: 2
      collect: "{{ child.said }}"
      sequence:
        - run_flow: {flow: child, input: {word: "{{ item }}"}}
          response_variable: child
    response_variable: said
  - variables: {result: {said: "{{ said }}"}}
  - {stop: Done., response_variable: result}
