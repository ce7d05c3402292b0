"""The stages of dvc.yaml: each reads its settings, calls the library and writes its outputs."""
