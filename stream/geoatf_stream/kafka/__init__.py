"""What every command needs of Kafka: settings, clients, topics and the embedded broker."""
