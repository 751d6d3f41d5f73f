"""What notifications and their buttons say, in English, Italian and Spanish."""

from collections.abc import Mapping
from typing import NamedTuple


class Text(NamedTuple):
    en: str
    it: str
    es: str


_NEEDS_ATTENTION = Text(
    "{flow} needs your attention",
    "{flow} richiede la tua attenzione",
    "{flow} necesita tu atención",
)
_NOT_CONFIRMED = Text(
    "{target} is not confirmed", "{target}: nessuna conferma", "{target}: sin confirmar"
)

# A choice's key is "choice.<choice>", a hold's is "cause.<cause>", and an alert has "<key>.title".
# Counts follow a label, so no text needs a plural form.
TEXTS: Mapping[str, Text] = {
    "approve": Text("Approve", "Approva", "Aprobar"),
    "deny": Text("Deny", "Rifiuta", "Rechazar"),
    "approval_title": Text(
        "{flow} needs your approval",
        "{flow} chiede la tua approvazione",
        "{flow} necesita tu aprobación",
    ),
    "hold_title": _NEEDS_ATTENTION,
    "reminder": Text("Reminder: {message}", "Promemoria: {message}", "Recordatorio: {message}"),
    "how_to_answer": Text(
        "Answer in Ripresa's panel, or with {command}.",
        "Rispondi nel pannello di Ripresa o con {command}.",
        "Responde en el panel de Ripresa o con {command}.",
    ),
    "answer_in_panel": Text(
        "An approver can answer in Ripresa's panel.",
        "Chi è autorizzato può rispondere nel pannello di Ripresa.",
        "Una persona autorizada puede responder en el panel de Ripresa.",
    ),
    "held_back": Text(
        "{action} has had many notifications, so it gets this one later.",
        "{action} ha ricevuto molte notifiche, quindi questa arriverà più tardi.",
        "{action} ha recibido muchas notificaciones, así que esta llegará más tarde.",
    ),
    "undelivered": Text(
        "This could not be sent through {action}: {reason}.",
        "Non è stato possibile inviarlo con {action}: {reason}.",
        "No se ha podido enviar con {action}: {reason}.",
    ),
    "closed": Text("{outcome}", "{outcome}", "{outcome}"),
    "outcome.chosen": Text("Answered: {choice}.", "Risposta: {choice}.", "Respuesta: {choice}."),
    "outcome.chosen_by": Text(
        "{name} answered: {choice}.",
        "{name} ha risposto: {choice}.",
        "{name} ha respondido: {choice}.",
    ),
    "outcome.expired": Text(
        "The question has expired.", "La domanda è scaduta.", "La pregunta ha caducado."
    ),
    "outcome.withdrawn": Text(
        "The question was withdrawn.", "La domanda è stata ritirata.", "La pregunta se ha retirado."
    ),
    "too_late": Text(
        "Too late: the answer from {name} changed nothing. {outcome}",
        "Troppo tardi: la risposta di {name} non ha cambiato nulla. {outcome}",
        "Demasiado tarde: la respuesta de {name} no ha cambiado nada. {outcome}",
    ),
    "already_answered": Text(
        "Already answered, and the first answer stands. {outcome}",
        "C'era già una risposta, e vale la prima. {outcome}",
        "Ya había una respuesta, y vale la primera. {outcome}",
    ),
    "not_allowed": Text(
        "{name} is not among those who may answer this question.",
        "{name} non è tra le persone che possono rispondere a questa domanda.",
        "{name} no está entre las personas que pueden responder a esta pregunta.",
    ),
    "not_taken": Text(
        "The answer from {name} could not be carried out. {reason}",
        "Non è stato possibile eseguire la risposta di {name}. {reason}",
        "No se ha podido aplicar la respuesta de {name}. {reason}",
    ),
    "more_questions.title": Text(
        "More questions are waiting", "Ci sono altre domande", "Hay más preguntas"
    ),
    "more_questions": Text(
        "They follow as these are answered. Ripresa's panel lists them all.",
        "Arrivano man mano che rispondi a queste. Il pannello di Ripresa le elenca tutte.",
        "Llegarán según respondas a estas. El panel de Ripresa las muestra todas.",
    ),
    "choice.more": Text("More…", "Altro…", "Más…"),
    "choice.back": Text("Back", "Indietro", "Atrás"),
    "choice.landed": Text("It happened", "È avvenuto", "Sí se hizo"),
    "choice.resend": Text("Send again", "Invia di nuovo", "Enviar de nuevo"),
    "choice.run": Text("Do it now", "Esegui ora", "Hacerlo ahora"),
    "choice.skip": Text("Skip this step", "Salta il passo", "Omitir el paso"),
    "choice.continue": Text("Continue", "Continua", "Continuar"),
    "choice.migrate": Text("Use the new version", "Usa la nuova versione", "Usar la nueva versión"),
    "choice.restart": Text("Start over", "Ricomincia", "Empezar de nuevo"),
    "choice.cancel": Text("Cancel the run", "Annulla l'esecuzione", "Cancelar la ejecución"),
    "cause.in_doubt": Text(
        "Ripresa cannot tell whether this step happened. Check before you send it again.",
        "Ripresa non sa se questo passo è avvenuto. Controlla prima di inviarlo di nuovo.",
        "Ripresa no sabe si este paso se hizo. Compruébalo antes de enviarlo de nuevo.",
    ),
    "cause.late": Text(
        "An outage has made this step late. Should it still happen?",
        "Questo passo è in ritardo per un'interruzione. Va ancora eseguito?",
        "Este paso va con retraso por una interrupción. ¿Aún debe hacerse?",
    ),
    "cause.definition_changed": Text(
        "The flow was changed or removed while this run was under way.",
        "Il flusso è stato modificato o rimosso durante questa esecuzione.",
        "El flujo se modificó o se eliminó durante esta ejecución.",
    ),
    "cause.action_changed": Text(
        "An action that this run still needs has changed or is gone.",
        "Un'azione che serve ancora a questa esecuzione è cambiata o non esiste più.",
        "Una acción que esta ejecución aún necesita ha cambiado o ya no existe.",
    ),
    "cause.model_changed": Text(
        "The AI model is not the one that this run started with.",
        "Il modello di IA non è quello con cui è iniziata questa esecuzione.",
        "El modelo de IA no es aquel con el que empezó esta ejecución.",
    ),
    "cause.credentials_changed": Text(
        "The credentials are not those that this run started with.",
        "Le credenziali non sono quelle con cui è iniziata questa esecuzione.",
        "Las credenciales no son aquellas con las que empezó esta ejecución.",
    ),
    "cause.permissions_changed": Text(
        "Permissions have changed since this run started.",
        "I permessi sono cambiati dall'inizio di questa esecuzione.",
        "Los permisos han cambiado desde que empezó esta ejecución.",
    ),
    "cause.file_changed": Text(
        "A file that this run uses has changed or is gone.",
        "Un file usato da questa esecuzione è cambiato o non esiste più.",
        "Un archivo que usa esta ejecución ha cambiado o ya no existe.",
    ),
    "cause.checkpoint_unreadable": Text(
        "This version of Ripresa cannot read where this run had got to.",
        "Questa versione di Ripresa non riesce a leggere a che punto era questa esecuzione.",
        "Esta versión de Ripresa no puede leer por dónde iba esta ejecución.",
    ),
    "cause.restored": Text(
        "This run comes from a backup. Its next steps may have happened already.",
        "Questa esecuzione viene da un backup. I passi successivi potrebbero essere già avvenuti.",
        "Esta ejecución viene de una copia de seguridad. Puede que sus pasos ya se hayan hecho.",
    ),
    "cause.crash_loop": Text(
        "This run has crashed Ripresa several times, so it was set aside.",
        "Questa esecuzione ha bloccato Ripresa più volte ed è stata sospesa.",
        "Esta ejecución ha bloqueado Ripresa varias veces y se ha apartado.",
    ),
    "write_pending.title": _NOT_CONFIRMED,
    "write_pending": Text(
        "{target} has not confirmed the command from {flow}. Ripresa keeps trying. Check it.",
        "{target} non ha confermato il comando di {flow}. Ripresa continua a provare. Controlla.",
        "{target} no ha confirmado la orden de {flow}. Ripresa sigue intentándolo. Compruébalo.",
    ),
    "write_given_up.title": _NOT_CONFIRMED,
    "write_given_up": Text(
        "{target} never confirmed the command from {flow}. Ripresa has stopped trying.",
        "{target} non ha mai confermato il comando di {flow}. Ripresa ha smesso di provare.",
        "{target} nunca confirmó la orden de {flow}. Ripresa ha dejado de intentarlo.",
    ),
    "write_confirmed.title": Text(
        "{target} is confirmed", "{target}: confermato", "{target}: confirmado"
    ),
    "write_confirmed": Text(
        "{target} has now confirmed the command from {flow}.",
        "{target} ha ora confermato il comando di {flow}.",
        "{target} ya ha confirmado la orden de {flow}.",
    ),
    "write_dropped.title": _NOT_CONFIRMED,
    "write_dropped": Text(
        "The command from {flow} to {target} no longer applies. Ripresa has stopped trying.",
        "Il comando di {flow} per {target} non vale più. Ripresa ha smesso di provare.",
        "La orden de {flow} para {target} ya no vale. Ripresa ha dejado de intentarlo.",
    ),
    "alert.title": _NEEDS_ATTENTION,
    "alert": Text("{message}", "{message}", "{message}"),
    "more_alerts.title": Text("There are more alerts", "Ci sono altri avvisi", "Hay más avisos"),
    "more_alerts": Text(
        "Too many came at once to send each. Ripresa's log has them all.",
        "Sono troppi per inviarli uno per uno. Il registro di Ripresa li contiene tutti.",
        "Son demasiados para enviarlos uno a uno. El registro de Ripresa los contiene todos.",
    ),
    "recovered.title": Text(
        "Ripresa is back after {outage}",
        "Ripresa è ripartita dopo {outage}",
        "Ripresa ha vuelto tras {outage}",
    ),
    "recovered": Text(
        "Resumed: {resumed}. Confirmed: {confirmed}. Sent again: {resent}. Skipped: {skipped}."
        " Waiting for you: {held}.",
        "Riprese: {resumed}. Confermate: {confirmed}. Reinviate: {resent}. Saltate: {skipped}."
        " In attesa di una tua scelta: {held}.",
        "Reanudadas: {resumed}. Confirmadas: {confirmed}. Reenviadas: {resent}."
        " Omitidas: {skipped}. Esperan tu decisión: {held}.",
    ),
}


def say(key: str, language: str | None, /, **values: object) -> str:
    """`language` is one of Home Assistant's tags, like "es-419". English stands in for the rest."""
    spoken = (language or "en").partition("-")[0].lower()
    template: str = getattr(TEXTS[key], spoken if spoken in Text._fields else "en")
    return template.format_map(values)
