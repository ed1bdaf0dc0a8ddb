"""Two ends of a TCP connection, for seeing what a lag does to a stream.

numbered_lines.py send ADDRESS    tells its one client who it is, then sends numbered lines
numbered_lines.py take ADDRESS    prints each line that it gets, with its time of arrival
"""

import socket
import sys
import time

PORT = 7000
LINES = 1000

role = sys.argv[1]
address = sys.argv[2]
if role == "send":
    server = socket.create_server((address, PORT))
    server.settimeout(60)
    connection, client = server.accept()
    connection.sendall(f"{client[0]}\n".encode())
    for number in range(LINES):
        connection.sendall(f"{number} {time.time()}\n".encode())
        time.sleep(0.01)
else:
    for line in socket.create_connection((address, PORT), timeout=60).makefile():
        print(line.strip(), time.time())
