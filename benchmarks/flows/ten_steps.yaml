mode: parallel
max: 100000
sequence:
  - variables: {count: "{{ count + 1 }}"}
  - variables: {count: "{{ count + 1 }}"}
  - variables: {count: "{{ count + 1 }}"}
  - variables: {count: "{{ count + 1 }}"}
  - variables: {count: "{{ count + 1 }}"}
  - variables: {count: "{{ count + 1 }}"}
  - variables: {count: "{{ count + 1 }}"}
  - variables: {count: "{{ count + 1 }}"}
  - variables: {count: "{{ count + 1 }}"}
  - variables: {count: "{{ count + 1 }}"}
