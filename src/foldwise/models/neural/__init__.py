"""The learners that need torch. Each is loaded only when it is asked for."""
