configuration:
  notify:
    name: Dónde notificar
    description: >-
      La acción que entrega aprobaciones, retenciones y avisos, por ejemplo
      notify.mobile_app_mi_movil. Si falta, llegan al panel de notificaciones de Home Assistant.
  default_approvers:
    name: Quién puede aprobar
    description: >-
      Los usuarios de Home Assistant que pueden responder cuando un flujo no indica a nadie. Si está
      vacío, puede hacerlo cualquiera con acceso al bróker MQTT.
  daily_budget:
    name: Presupuesto diario
    description: Límites para todos los flujos juntos. Un paso que superaría alguno no se inicia.
    fields:
      max_cost_units:
        name: Unidades de coste
        description: >-
          Cada escritura en un dispositivo o acción cuesta 1, salvo que su paso indique otra cosa.
      max_tokens:
        name: Tokens
        description: Cuánto pueden leer y escribir los modelos de IA.
  file_roots:
    name: Carpetas para archivos
    description: Las únicas carpetas en las que los flujos pueden leer y escribir archivos.
  keep_days:
    name: Días de historial
    description: Cuánto tiempo se conserva una ejecución terminada.
  keep_runs:
    name: Ejecuciones en el historial
    description: Cuántas ejecuciones terminadas se conservan como máximo.
  log_level:
    name: Nivel de registro
    description: Cuánto se escribe en el registro.
  language:
    name: Idioma
    description: Para las notificaciones y sus botones. Si falta, el de Home Assistant.
  timezone:
    name: Zona horaria
    description: Para las programaciones, por ejemplo Europe/Madrid. Si falta, la de Home Assistant.
  broker:
    name: Bróker MQTT
    description: >-
      Solo si no usas el complemento Mosquitto. Escríbelo como mqtt://usuario:contraseña@host:1883,
      o mqtts:// para TLS.
  prefix:
    name: Prefijo MQTT
    description: El comienzo de cada topic. Si falta, ripresa.
  model_url:
    name: Servidor del modelo
    description: >-
      Una API compatible con OpenAI, por ejemplo http://host:11434/v1. Si falta, se usa la tarea de
      IA de Home Assistant.
  model:
    name: Modelo
    description: Para los pasos que no indican un modelo.
  model_api_key:
    name: Clave API del modelo
    description: Solo se envía al servidor del modelo.
  speech_url:
    name: Servidor de transcripción
    description: >-
      Un servidor Wyoming (tcp://host:10300) o una API compatible con OpenAI. Si falta, el
      complemento Whisper.
  speech_model:
    name: Modelo de transcripción
    description: Para un servidor de transcripción compatible con OpenAI. Si falta, whisper-1.
  speech_api_key:
    name: Clave API de transcripción
    description: Solo se envía al servidor de transcripción.
