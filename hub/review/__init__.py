"""What people make of rolls: reviews, sign-off, profiles, defect codes, shipments and audits."""
