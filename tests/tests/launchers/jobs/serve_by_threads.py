"""One process that starts a thread for each request, and runs the model in it."""

from http.server import ThreadingHTTPServer

import embedding
import serving
import truth

tokenise, embed = embedding.load_tokeniser(), embedding.load_model()
server = serving.listen(ThreadingHTTPServer, lambda text: embed(tokenise(text)))
truth.report("rank")
serving.serve(server)
