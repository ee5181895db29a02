"""Serving the agent port from several processes.

The *main process* opens both ports, serves the admin port, reads every file and does whatever must happen once. Each
*worker* accepts agents from the same socket, and is a replica of the store, which is what keeps limits exact. A
*channel* to each worker carries what replicas on different hosts would have to poll for.
"""
