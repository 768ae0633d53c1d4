"""Modbus, OPC UA, MQTT and webhooks. Each is a view of the plant, on a thread of its own."""
