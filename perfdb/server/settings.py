"""Django's settings, all from the environment. An empty variable counts as unset."""

from ipaddress import ip_network
from pathlib import Path
from urllib.parse import urlsplit

import environ

from perfdb.config.data_folder import data_folder
from perfdb.config.logs import logging_config
from perfdb.measure import limits
from perfdb.server.account_settings import ALLAUTH_SETTINGS, provider_settings
from perfdb.server.email_settings import mail_settings
from perfdb.server.secret_files import stored_secret_key

env = environ.Env()
env.ENVIRON = {name: value for name, value in env.ENVIRON.items() if value}

PACKAGE = Path(__file__).resolve().parent.parent

PERFDB_DATA = data_folder()
PERFDB_URL = env.str("PERFDB_URL", "http://127.0.0.1:8000").rstrip("/")
PERFDB_ADMIN_EMAIL = env.str("PERFDB_ADMIN_EMAIL", "")
PERFDB_TICK_SECONDS = env.float("PERFDB_TICK_SECONDS", 60)
PERFDB_LEASE_SECONDS = env.float("PERFDB_LEASE_SECONDS", 120)
PERFDB_QUIET_SECONDS = env.float("PERFDB_QUIET_SECONDS", 30)
PERFDB_SERIES_LIMIT = env.int("PERFDB_SERIES_LIMIT", 1_000_000)
PERFDB_PROXIES = env.int("PERFDB_PROXIES", None)
PERFDB_OUTBOUND_ALLOW = [
    ip_network(text, strict=False)
    for text in env.str("PERFDB_OUTBOUND_ALLOW", "").replace(",", " ").split()
]
PERFDB_REQUESTS_PER_MINUTE = env.int("PERFDB_REQUESTS_PER_MINUTE", 12_000)

SECRET_KEY = env.str("PERFDB_SECRET_KEY", "") or stored_secret_key(PERFDB_DATA)
DEBUG = False

_address = urlsplit(PERFDB_URL)
ALLOWED_HOSTS = [_address.hostname, "localhost", "127.0.0.1", "[::1]"]
ALLOWED_HOSTS += env.list("PERFDB_EXTRA_HOSTS", default=[])
CSRF_TRUSTED_ORIGINS = [f"{_address.scheme}://{_address.netloc}"]
if _address.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    # Workers and probes on the private network reach gunicorn without the proxy.
    SECURE_REDIRECT_EXEMPT = [r"^api/v1/", r"^(healthz|readyz|metrics)$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth.account",
    "allauth.socialaccount",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "perfdb.events",
    "perfdb.projects",
    "perfdb.results",
    "perfdb.jobs",
    "perfdb.dashboards",
    "perfdb.alerts",
    "perfdb.forges",
    "perfdb.notify",
    "perfdb.maintenance",
    "perfdb.accounts",
    "perfdb.api",
    "perfdb.web",
    "perfdb.server",
]
MIDDLEWARE = [
    "perfdb.server.middleware.log_requests",
    "django.middleware.security.SecurityMiddleware",
    "perfdb.web.static_files.StaticFilesMiddleware",
    "csp.middleware.CSPMiddleware",
    "perfdb.server.middleware.ErrorResponses",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "perfdb.server.urls"
WSGI_APPLICATION = "perfdb.server.wsgi.application"
DATA_UPLOAD_MAX_MEMORY_SIZE = limits.BODY_BYTES

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # The wheel carries the templates inside the package; a checkout has them beside it.
        "DIRS": [PACKAGE / "templates", PACKAGE.parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
STATIC_ROOT = PERFDB_DATA / "static"
STORAGES = {"staticfiles": {"BACKEND": "whitenoise.storage.CompressedManifestStaticFilesStorage"}}
WHITENOISE_KEEP_ONLY_HASHED_FILES = True
STATICFILES_FINDERS = [
    "django.contrib.staticfiles.finders.AppDirectoriesFinder",
    "perfdb.web.static_files.PlotlyFinder",
]
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        **dict.fromkeys(("default-src", "base-uri", "frame-ancestors"), ("'none'",)),
        **dict.fromkeys(("script-src", "style-src", "connect-src", "form-action"), ("'self'",)),
        "img-src": ("'self'", "data:"),
    }
}

if "DATABASE_URL" in env:
    _database = env.db_url("DATABASE_URL")
else:
    _database = {"ENGINE": "django.db.backends.sqlite3", "NAME": PERFDB_DATA / "perfdb.sqlite3"}
if "sqlite" in _database["ENGINE"]:
    # All three are needed: a deferred transaction that upgrades to a write ignores the timeout.
    _options = {
        "init_command": "PRAGMA journal_mode=WAL",
        "timeout": 60,
        "transaction_mode": "IMMEDIATE",
    }
else:
    # A host that vanishes closes no connection, and by default TCP takes hours to notice.
    _options = {"connect_timeout": 3, "tcp_user_timeout": 20_000}
    _options |= {"keepalives_idle": 10, "keepalives_interval": 5}
_database["OPTIONS"] = _options | _database.get("OPTIONS", {})
# Outside a transaction, such a cursor would not survive PgBouncer's transaction mode.
_database["DISABLE_SERVER_SIDE_CURSORS"] = True
DATABASES = {"default": _database | {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

if "EMAIL_URL" in env:
    vars().update(mail_settings(env.str("EMAIL_URL")))
else:
    EMAIL_BACKEND = "django.core.mail.backends.filebased.EmailBackend"
    EMAIL_FILE_PATH = PERFDB_DATA / "mail"
EMAIL_TIMEOUT = 20
_mail_domain = _address.hostname if (_address.hostname or "")[-1:].isalpha() else "localhost"
DEFAULT_FROM_EMAIL = env.str("PERFDB_FROM_EMAIL", f"perfdb <perfdb@{_mail_domain}>")

AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword")
]
vars().update(ALLAUTH_SETTINGS)
SOCIALACCOUNT_PROVIDERS = provider_settings(env.ENVIRON)
LOGIN_URL = "web:sign-in"
LOGIN_REDIRECT_URL = LOGOUT_REDIRECT_URL = "web:projects"
TIME_ZONE = "UTC"
USE_I18N = False

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "perfdb.api.authentication.BearerAuthentication",
        "perfdb.api.authentication.CookieAuthentication",
    ],
    "DEFAULT_PARSER_CLASSES": ["perfdb.api.json_and_paging.JsonParser"],
    "DEFAULT_RENDERER_CLASSES": ["perfdb.api.json_and_paging.JsonRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "perfdb.api.json_and_paging.JsonOnlyNegotiation",
    "DEFAULT_PAGINATION_CLASS": "perfdb.api.json_and_paging.CursorPages",
    "DEFAULT_THROTTLE_CLASSES": ["perfdb.api.authentication.RequestRateThrottle"],
    "DEFAULT_SCHEMA_CLASS": "perfdb.api.schema.Schema",
    "EXCEPTION_HANDLER": "perfdb.api.errors.handle",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "perfdb",
    "DESCRIPTION": "Post benchmark runs, and read their histories, comparisons and alerts.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": r"/api/v1(/projects/\{slug\})?",
    "COMPONENT_SPLIT_REQUEST": True,
    "SERVE_INCLUDE_SCHEMA": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "POSTPROCESSING_HOOKS": [],
}

LOGGING = logging_config()
