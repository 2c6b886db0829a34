from . import bind

bind("", globals())
