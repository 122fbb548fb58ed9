package config

import "flag"

var update = flag.Bool("update", false, "rewrite the generated docs")

// Update is for the tests outside the package.
var Update = update
