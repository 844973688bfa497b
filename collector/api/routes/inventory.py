"""Devices, ports and links."""

from fastapi import APIRouter

router = APIRouter(tags=["fabric"])
