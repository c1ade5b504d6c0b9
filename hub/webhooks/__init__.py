"""Tells other systems, such as the ERP, when a roll is graded."""
