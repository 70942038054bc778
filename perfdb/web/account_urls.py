"""The routes of signing in and of one's own account."""

from django.urls import path

from perfdb.web.views import accounts, own_account

SIGN_IN, SET_PASSWORD = "sign-in/", "password/set/<uidb36>/<key>/"

account_routes = [
    path(SIGN_IN, accounts.SignIn.as_view(), name="sign-in"),
    path("sign-in/<slug:key>/", accounts.leave_for_provider, name="provider"),
    path("sign-in/<slug:key>/callback/", accounts.return_from_provider, name="provider-callback"),
    path("sign-out/", accounts.SignOut.as_view(), name="sign-out"),
    path("password/", accounts.ChangePassword.as_view(), name="change-password"),
    path("password/reset/", accounts.ResetPassword.as_view(), name="reset-password"),
    path(SET_PASSWORD, accounts.SetPassword.as_view(), name="set-password"),
    path("account/", own_account.account, name="account"),
    path("account/confirm/<key>/", own_account.confirm_address, name="confirm-address"),
    path("account/connections/<int:pk>/remove/", own_account.disconnect, name="disconnect"),
]

# allauth's views look up these two by its own names, in no namespace.
urlpatterns = [
    path(SIGN_IN, accounts.SignIn.as_view(), name="account_login"),
    path(SET_PASSWORD, accounts.SetPassword.as_view(), name="account_reset_password_from_key"),
]
