apiVersion: v2
name: fabricwatch
description: One Fabricwatch collector, and its agent on every GPU node
type: application
version: 0.1.0
appVersion: 0.1.0
