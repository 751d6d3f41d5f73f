sequence:
  - wait_template: "{{ now().hour >= 13 }}"
