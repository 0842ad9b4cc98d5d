"""Survey a folder of building photos and write a report of the ornament in them."""
