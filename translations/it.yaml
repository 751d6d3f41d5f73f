configuration:
  notify:
    name: Dove inviare le notifiche
    description: >-
      L'azione che consegna approvazioni, sospensioni e avvisi, ad esempio
      notify.mobile_app_mio_telefono. Se manca, arrivano nel pannello delle notifiche di Home
      Assistant.
  default_approvers:
    name: Chi può approvare
    description: >-
      Gli utenti di Home Assistant che possono rispondere quando un flusso non indica nessuno. Se è
      vuoto, può farlo chiunque abbia accesso al broker MQTT.
  daily_budget:
    name: Budget giornaliero
    description: Limiti per tutti i flussi insieme. Un passo che ne supererebbe uno non parte.
    fields:
      max_cost_units:
        name: Unità di costo
        description: >-
          Ogni scrittura su un dispositivo o azione costa 1, salvo diversa indicazione del passo.
      max_tokens:
        name: Token
        description: Quanto possono leggere e scrivere i modelli di IA.
  file_roots:
    name: Cartelle per i file
    description: Le sole cartelle in cui i flussi possono leggere e scrivere file.
  keep_days:
    name: Giorni di cronologia
    description: Per quanto tempo si conserva un'esecuzione conclusa.
  keep_runs:
    name: Esecuzioni in cronologia
    description: Quante esecuzioni concluse si conservano al massimo.
  log_level:
    name: Livello del registro
    description: Quanto viene scritto nel registro.
  language:
    name: Lingua
    description: Per le notifiche e i loro pulsanti. Se manca, quella di Home Assistant.
  timezone:
    name: Fuso orario
    description: Per le pianificazioni, ad esempio Europe/Rome. Se manca, quello di Home Assistant.
  broker:
    name: Broker MQTT
    description: >-
      Solo se non usi il componente aggiuntivo Mosquitto. Scrivilo come
      mqtt://utente:password@host:1883, oppure mqtts:// per TLS.
  prefix:
    name: Prefisso MQTT
    description: L'inizio di ogni topic. Se manca, ripresa.
  model_url:
    name: Server del modello
    description: >-
      Un'API compatibile con OpenAI, ad esempio http://host:11434/v1. Se manca, si usa l'attività di
      IA di Home Assistant.
  model:
    name: Modello
    description: Per i passi che non indicano un modello.
  model_api_key:
    name: Chiave API del modello
    description: Inviata solo al server del modello.
  speech_url:
    name: Server di trascrizione
    description: >-
      Un server Wyoming (tcp://host:10300) o un'API compatibile con OpenAI. Se manca, il componente
      aggiuntivo Whisper.
  speech_model:
    name: Modello di trascrizione
    description: Per un server di trascrizione compatibile con OpenAI. Se manca, whisper-1.
  speech_api_key:
    name: Chiave API di trascrizione
    description: Inviata solo al server di trascrizione.
