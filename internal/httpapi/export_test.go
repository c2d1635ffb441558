package httpapi

// HoldBodiesUpTo lowers the limit on all bodies together. It is called after Handler.
func (a *API) HoldBodiesUpTo(bytes int64) { a.bodies.mostHeld = bytes }

func (a *API) HeldBodyBytes() int64 { return a.bodies.held.Load() }
