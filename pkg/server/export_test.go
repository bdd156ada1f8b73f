package server

import "github.com/rcadm/rcadm/internal/wire"

// MountedRoutes returns the server's own table by full path, so that a new route cannot escape the tests.
func MountedRoutes() map[[2]string]wire.Route {
	routes := map[[2]string]wire.Route{}
	for key, route := range mount(new(Server).adminRoutes()) {
		routes[[2]string{key.method, key.path}] = route.Route
	}
	return routes
}
