package inventory

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
)

// DisplayNames holds the readable names of OpenID users, by the names that the server gives them.
type DisplayNames map[string]string

// Label returns a user's name, with its readable name beside it if it has one.
func (d DisplayNames) Label(user string) string {
	if d[user] == "" {
		return user
	}
	return user + " (" + d[user] + ")"
}

// displayNames sends no request unless an OpenID user is among the owners. A name that cannot be read is left out.
func displayNames[Item any](
	ctx context.Context, admin *client.Client, items []Item, owner func(Item) string,
) DisplayNames {
	if !slices.ContainsFunc(items, func(item Item) bool { return iam.IsOpenIDUser(owner(item)) }) {
		return nil
	}
	directory, _ := admin.OpenIDUsers(ctx)
	names := DisplayNames{}
	for name, user := range directory.Users {
		names[name] = user.DisplayName()
	}
	return names
}

// mayBeSubject reports whether a name could be a token's subject in base64, although it looks like a server's own name
// for a federated user. A person's DN has a comma.
func mayBeSubject(name string) bool {
	return client.LooksFederated(name) && !strings.ContainsAny(name, ",:")
}

// forUser acts on the user of this name or, if the server has none, on the OpenID user who answers to it.
// The server's own names come first, since people can often choose what their tokens call them.
func forUser[Result any](
	ctx context.Context, admin *client.Client, name string, act func(user string) (Result, error),
) (Result, DisplayNames, error) {
	if mayBeSubject(name) {
		// The servers would take it for a name of their own, and answer as if that user held nothing.
		if found, err := admin.FindOpenIDUser(ctx, name); err == nil && found.Subject == name {
			result, err := act(found.User)
			return result, DisplayNames{found.User: found.DisplayName()}, err
		}
	}
	result, err := act(name)
	if err == nil || iam.AsError(err).Code != iam.NoSuchUser || iam.IsOpenIDUser(name) {
		return result, nil, err
	}
	found, findErr := admin.FindOpenIDUser(ctx, name)
	if errors.Is(findErr, iam.NoSuchUser) {
		// The look-up of the missing user has asked this already. What it said of the directory is more to the point.
		if hasDirectory, _ := admin.HasDirectory(ctx); hasDirectory {
			return result, nil, err
		}
	}
	if findErr != nil {
		return result, nil, findErr
	}
	result, err = act(found.User)
	return result, DisplayNames{found.User: found.DisplayName()}, err
}
