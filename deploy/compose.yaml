# For Home Assistant Container. Put settings in ripresa.env beside this file, then:
#   docker compose up --detach --build
services:
  ripresa:
    build: ..
    restart: unless-stopped
    init: true
    # As Home Assistant Container does: "localhost" is then the machine, and mDNS works.
    network_mode: host
    env_file: ripresa.env
    volumes:
      - ./flows:/config
      - data:/data
      - /etc/localtime:/etc/localtime:ro
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    # To read flows and secrets that belong to your own user.
    cap_add:
      - DAC_OVERRIDE
    security_opt:
      - no-new-privileges:true

volumes:
  data:
