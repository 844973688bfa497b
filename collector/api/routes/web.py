"""The web page and the runbooks."""

from fastapi import APIRouter

router = APIRouter(include_in_schema=False)
