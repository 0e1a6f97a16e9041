"""Times Howdah beside its peers and checks that their answers agree."""
