load_from:
  - python_module:
      module_name: nextturn_assets.definitions
      location_name: nextturn
