from . import bind

bind("sequence", globals())
