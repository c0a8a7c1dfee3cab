"""Images and sound: their files, and folders of them. Users reach all this through `utils`."""
