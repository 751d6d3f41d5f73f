name: Ripresa
