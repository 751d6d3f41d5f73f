"""What notifications and their buttons say, in English, Italian and Spanish."""

from collections.abc import Mapping
from typing import NamedTuple


class Text(NamedTuple):
    en: str
    it: str
    es: str


# A choice's key is "choice.<choice>" and a hold's is "cause.<cause>". Counts follow a label, so no
# text needs a plural form.
TEXTS: Mapping[str, Text] = {
    "approve": Text("Approve", "Approva", "Aprobar"),
    "deny": Text("Deny", "Rifiuta", "Rechazar"),
    "approval_title": Text(
        "{flow} needs your approval",
        "{flow} chiede la tua approvazione",
        "{flow} necesita tu aprobación",
    ),
    "hold_title": Text(
        "{flow} needs your attention",
        "{flow} richiede la tua attenzione",
        "{flow} necesita tu atención",
    ),
    "reminder": Text("Reminder: {message}", "Promemoria: {message}", "Recordatorio: {message}"),
    "too_late": Text(
        "Too late: that question has expired, and your answer changed nothing.",
        "Troppo tardi: la domanda è scaduta e la tua risposta non ha cambiato nulla.",
        "Demasiado tarde: la pregunta ha caducado y tu respuesta no ha cambiado nada.",
    ),
    "already_answered": Text(
        "That question was already answered. The first answer stands.",
        "A questa domanda è già stata data risposta. Vale la prima.",
        "Esa pregunta ya tenía respuesta. Vale la primera.",
    ),
    "not_allowed": Text(
        "You are not among those who may answer that question.",
        "Non sei tra le persone che possono rispondere a questa domanda.",
        "No estás entre las personas que pueden responder a esa pregunta.",
    ),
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
    "safe_write_title": Text(
        "{target} may still be on or open",
        "{target} potrebbe essere ancora in funzione",
        "{target} podría seguir en marcha",
    ),
    "safe_write_pending": Text(
        "{target} has not confirmed the command from {flow}. Ripresa keeps trying. Check it.",
        "{target} non ha confermato il comando di {flow}. Ripresa continua a provare. Controlla.",
        "{target} no ha confirmado la orden de {flow}. Ripresa sigue intentándolo. Compruébalo.",
    ),
    "safe_write_given_up": Text(
        "{target} never confirmed the command from {flow}. Ripresa has stopped trying.",
        "{target} non ha mai confermato il comando di {flow}. Ripresa ha smesso di provare.",
        "{target} nunca confirmó la orden de {flow}. Ripresa ha dejado de intentarlo.",
    ),
    "recovery_title": Text(
        "Ripresa is back after {outage}",
        "Ripresa è ripartita dopo {outage}",
        "Ripresa ha vuelto tras {outage}",
    ),
    "recovery_summary": Text(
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
