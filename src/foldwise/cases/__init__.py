"""From the features of single images to the blocks of a case: its views, regions, tiles and clinical columns."""
