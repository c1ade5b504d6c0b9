"""GigE Vision and USB3 Vision cameras, through their maker's GenTL producer.

Each camera is read by a child process: the binding holds Python's lock while it waits or searches, which
would stop every other thread. Harvesters reads a camera's description and unpacks its pixels, but does not
stream, since it drops incomplete frames unseen.
"""
