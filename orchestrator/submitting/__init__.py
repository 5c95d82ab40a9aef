"""Running a campaign from batch jobs, so that the user can log off; and stopping it from anywhere."""
