"""Stories, clips and posted links that a person adds."""
