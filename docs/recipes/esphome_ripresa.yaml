# An ESP32 with a valve and a feeder motor that speaks the `ripresa` protocol (see ../devices.md).
#
#   - write: {device: ripresa/shed, set: {valve: on}, for: 10m}
#   - write: {device: ripresa/shed, do: {feed: 2}}
substitutions:
  name: shed

esphome:
  name: ${name}
  on_boot:
    # Before MQTT connects, so that no command meets an empty memory.
    priority: 600
    then:
      - lambda: |-
          id(done_store) = global_preferences->make_preference<std::array<std::array<char, 64>, 16>>(
              fnv1_hash("ripresa_done"), true);
          id(done_store).load(&id(done));

esp32:
  board: esp32dev

wifi:
  ssid: !secret wifi_ssid
  password: !secret wifi_password

globals:
  # The IDs of the last 16 `do` commands, newest first.
  - id: done
    type: std::array<std::array<char, 64>, 16>
  - id: done_store
    type: ESPPreferenceObject

switch:
  - platform: gpio
    id: valve
    pin: GPIO26
    restore_mode: ALWAYS_OFF
    on_turn_on:
      - script.execute: {id: report, refused: ""}
    on_turn_off:
      - script.execute: {id: report, refused: ""}
  - platform: gpio
    id: motor
    pin: GPIO27
    restore_mode: ALWAYS_OFF

script:
  - id: report
    mode: parallel
    parameters: {refused: string}
    then:
      - mqtt.publish_json:
          topic: ${name}/ripresa/state
          payload: |-
            root["state"]["valve"] = id(valve).state;
            JsonArray ids = root["done"].to<JsonArray>();
            for (auto &entry : id(done))
              if (entry[0] != '\0') ids.add(std::string(entry.data()));
            if (!refused.empty()) root["refused"] = refused;
  - id: close_later
    mode: restart
    parameters: {seconds: int}
    then:
      - delay: !lambda "return (uint32_t) seconds * 1000;"
      - switch.turn_off: valve
  - id: feed
    mode: queued
    parameters: {portions: int}
    then:
      - switch.turn_on: motor
      - delay: !lambda "return portions * 2000;"
      - switch.turn_off: motor

mqtt:
  broker: !secret mqtt_broker
  topic_prefix: ${name}
  # With no session, a command that is sent while the device is away is never delivered late.
  clean_session: true
  on_connect:
    - script.execute: {id: report, refused: ""}
  on_message:
    - topic: ${name}/ripresa/get
      then:
        - script.execute: {id: report, refused: ""}
  on_json_message:
    - topic: ${name}/ripresa/set
      qos: 1
      then:
        - lambda: |-
            std::string command_id = x["id"] | "";
            if (command_id.empty() || command_id.size() >= 64) return;

            if (x["set"]["valve"].is<bool>()) {
              bool open = x["set"]["valve"];
              int seconds = x["for_s"] | 0;
              id(close_later).stop();
              if (open) id(valve).turn_on(); else id(valve).turn_off();
              if (open && seconds > 0) id(close_later).execute(seconds);
              id(report).execute("");
              return;
            }

            for (auto &entry : id(done)) {
              if (command_id == entry.data()) {
                id(report).execute("");
                return;
              }
            }
            int portions = x["do"]["feed"] | 0;
            if (portions < 1 || portions > 5) {
              id(report).execute(command_id);
              return;
            }
            // Remember, then act: a power cut in between loses one feed and never doubles it.
            auto remembered = id(done);
            for (size_t i = remembered.size() - 1; i > 0; i--) remembered[i] = remembered[i - 1];
            strcpy(remembered[0].data(), command_id.c_str());
            if (!id(done_store).save(&remembered) || !global_preferences->sync()) {
              id(report).execute(command_id);
              return;
            }
            id(done) = remembered;
            id(feed).execute(portions);
            id(report).execute("");
