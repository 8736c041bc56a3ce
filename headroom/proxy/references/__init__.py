"""References: a passage that the model has already been shown is replaced by a mark that says where.

A reference means equal text. It points at lines that are written out in one place: an earlier result, a file that the
model wrote, or the part of this output above it. It never leads to another reference.

`sources` turns each such place into the hashes of its lines, and `proxy.index` keeps the newest ones. `passages` goes
down a new output. At each long line that a source has too, it follows both texts as far as they agree, and replaces the
longest match if that is a passage and not a few lines. A mark gives the place by line numbers where both texts have
them. Otherwise the first and last line of the passage stay, and the model finds the place by the first, which must
stand there only once.

A view is sent again with every later request, so a name must still hold when the client has dropped or cleared other
turns. `names` therefore never counts ("the second read"). A file or a command is a name only while one earlier call
fits it, and a marker always is. If the place itself goes, `Decision.refers_to` has the view made anew.

`echo` is a case of its own: a command that the client repeats above its output.
"""

NAME = "references"
