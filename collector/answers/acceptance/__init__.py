"""The parts of the cable report: criteria, evidence, places, and the papers that it writes."""
