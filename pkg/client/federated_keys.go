package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"strings"
	"time"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
)

// ExportedIdentity reads the server's export, and adds what that lacks: the keys that the bundled server only lists,
// the policies of MisreadHolders, and the groups of a directory's users. So it fails if the directory is down.
func (c *Client) ExportedIdentity(ctx context.Context, allowCleartext bool) (export Export, err error) {
	err = parallel.All(
		func() (err error) { export, err = c.exportWithEveryKey(ctx, allowCleartext); return err },
		func() error { return checkAhead(ctx, c, c.noticeDirectory) },
	)
	if err == nil {
		err = cmp.Or(c.completeDirectory(ctx, &export), c.completeMisread(ctx, export.State))
	}
	return export, err
}

// exportWithEveryKey adds to the export, without their secrets, the keys of plugin and OpenID users that
// the bundled server lists but does not export, since an import could not end them with their sign-in.
func (c *Client) exportWithEveryKey(ctx context.Context, allowCleartext bool) (Export, error) {
	if err := c.checkConfidential(allowCleartext); err != nil {
		return Export{}, err
	}
	var export Export
	var unexported []iam.ServiceAccount
	var listErr error
	err := parallel.All(
		func() (err error) { export, err = c.readExport(ctx, allowCleartext); return err },
		func() error {
			unexported, listErr = readAhead(ctx, c, c.unexportedKeys)
			return unlessDenied(listErr)
		},
	)
	if err != nil {
		return Export{}, err
	}
	export.FederatedKeysUnread = listErr
	for _, key := range unexported {
		if _, isExported := export.ServiceAccounts[key.AccessKey]; !isExported {
			export.ServiceAccounts[key.AccessKey] = key
		}
	}
	return export, nil
}

func (c *Client) unexportedKeys(ctx context.Context) ([]iam.ServiceAccount, error) {
	server, err := c.traits(ctx)
	if err != nil || !server.Import.OmitsFederatedKeys {
		return nil, err
	}
	return c.listKeys(ctx, func(owner string) bool {
		return strings.HasPrefix(owner, iam.PluginUserPrefix) || strings.HasPrefix(owner, iam.OpenIDUserPrefix)
	})
}

// keyOwners returns everybody who holds a key, as far as the listing routes show them.
func (c *Client) keyOwners(ctx context.Context) (map[string]wire.UserKeys, error) {
	var owners, inDirectory map[string]wire.UserKeys
	openID := map[string]wire.UserKeys{}
	err := parallel.All(
		func() (err error) {
			owners, err = get(ctx, c, wire.ListAccessKeys, url.Values{"all": {"true"}, "listType": {"svcacc-only"}})
			return err
		},
		func() (err error) {
			if c.seemsToHaveDirectory(ctx) {
				inDirectory, err = c.ldapKeyOwners(ctx, "svcacc-only", "")
			}
			return err
		},
		func() error {
			server, err := c.traits(ctx)
			if err != nil || !server.Federation.ListsOpenIDKeysApart {
				return err
			}
			query := url.Values{"all": {"true"}, "allConfigs": {"true"}, "listType": {"svcacc-only"}}
			providers, err := get(ctx, c, wire.ListOpenIDKeys, query)
			for _, provider := range providers {
				for _, user := range provider.Users {
					openID[user.User] = user.UserKeys
				}
			}
			// Older releases lack the route, and newer ones refuse it while no provider is set.
			if errors.Is(err, iam.ErrUnreachable) {
				return err
			}
			return nil
		},
	)
	maps.Copy(openID, owners)
	maps.Copy(openID, inDirectory)
	return openID, err
}

// listsEveryKey reports whether the listing routes show the keys of plugin and OpenID users.
func (c *Client) listsEveryKey(ctx context.Context) bool {
	server, err := c.traits(ctx)
	return err == nil && server.Sessions.ListsFederated
}

// workingKeysOf takes users as the server spells them, and does not look them up.
func (c *Client) workingKeysOf(ctx context.Context, users []string) ([]string, error) {
	working := make([][]string, len(users))
	err := forEach(ctx, users, func(ctx context.Context, i int, user string) error {
		listing, err := get(ctx, c, wire.ListServiceAccounts, url.Values{"user": {user}})
		for _, info := range listing.Accounts {
			key := iam.ServiceAccount{Status: info.AccountStatus.Status(), Expiration: wire.Expiry(info.Expiration)}
			if Works(key, time.Now()) {
				working[i] = append(working[i], info.AccessKey)
			}
		}
		if errors.Is(err, iam.NoSuchUser) {
			return nil
		}
		return err
	})
	return iam.NameSet(working...), err
}
