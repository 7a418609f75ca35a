package probe

import "time"

// Hurried has short pauses, for a server that counts connections and not time.
var Hurried = Options{firstPause: time.Millisecond}
