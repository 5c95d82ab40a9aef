"""The check on the targets: hiding some known calls, to learn how often the delivered ones are wrong."""
