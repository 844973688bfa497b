"""/api/v1/map."""

from fastapi import APIRouter

router = APIRouter(tags=["fabric"])
