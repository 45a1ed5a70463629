"""Serves ARA on a port that the system chooses, and prints its address. Run it with the Python that has ARA.

With a user name and a password as its arguments, it asks for those.
"""

import os
import socketserver
import sys
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

os.environ["DJANGO_SETTINGS_MODULE"] = "ara.server.settings"
os.environ["ARA_READ_LOGIN_REQUIRED"] = str(len(sys.argv) > 1)


class Server(socketserver.ThreadingMixIn, WSGIServer):
    daemon_threads = True


class QuietHandler(WSGIRequestHandler):
    def log_message(self, *arguments):
        pass


def main():
    from ara.server.wsgi import application
    from django.conf import settings
    from django.contrib.auth.models import User
    from django.core.management import call_command

    call_command("migrate", verbosity=0)
    if len(sys.argv) > 1:
        # Django's own hash would take a third of a second for each request.
        settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
        User.objects.create_user(sys.argv[1], password=sys.argv[2])
    server = make_server("127.0.0.1", 0, application, Server, QuietHandler)
    print(f"ready at http://127.0.0.1:{server.server_port} ", flush=True)
    server.serve_forever()


main()
