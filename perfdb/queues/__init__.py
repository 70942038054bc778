"""The Celery configuration that the service and every worker share.

The database is the truth, and a message is only a wake-up that carries an id. So messages are
acknowledged on receipt, may be lost or forged without harm, and a sweep sends them again.
"""
