// Package mchost spells the MC_HOST_ variables, which give mc its aliases.
package mchost

import "strings"

// Value returns a server's address with credentials, or "" if the endpoint is no URL. mc does not decode them.
func Value(endpoint string, credentials ...string) string {
	scheme, host, found := strings.Cut(endpoint, "://")
	if !found {
		return ""
	}
	return scheme + "://" + strings.Join(credentials, ":") + "@" + host
}

// IsAliasOf reports whether a variable gives mc credentials for the server at this endpoint.
func IsAliasOf(name, value, endpoint string) bool {
	scheme, host, found := strings.Cut(endpoint, "://")
	return found && strings.HasPrefix(name, "MC_HOST_") && strings.HasPrefix(value, scheme+"://") &&
		strings.HasSuffix(strings.TrimRight(value, "/"), "@"+host)
}
