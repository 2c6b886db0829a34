from . import bind

bind("losses", globals())
