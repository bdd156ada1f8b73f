package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
)

// Snapshot is all of a server's identity. Root and sessions are no part of it.
type Snapshot struct {
	*iam.State
	// Exported is true when it came from the server's export. Only then does it hold the secrets.
	Exported bool
	// HasEveryKey is true if it certainly has the keys of users who signed in through a plugin, OpenID or LDAP.
	// The parent of such a key is not among the users, and its secret may be missing.
	HasEveryKey bool
	// NotExported says why it did not.
	NotExported error
	// HasDirectory is true if the server is known to take its users and groups from an LDAP directory.
	HasDirectory bool
	// SignIns and StaleMemberships are as in an Export.
	SignIns          map[string]iam.Federation
	StaleMemberships map[string][]string
}

// StateOptions tunes State. The zero value reads everything, and lets no secret cross a network in clear.
type StateOptions struct {
	// AllowCleartext permits the export on a connection that is not Confidential.
	AllowCleartext bool
	// KeysOf, unless nil, says whose keys are needed. Without the export each costs a request, and the others are
	// skipped.
	KeysOf func(user string) bool
}

// State reads the whole of a server's identity. It takes the export, one request, where the connection is
// confidential and the caller may; otherwise it uses the listing routes, which give no secrets.
func (c *Client) State(ctx context.Context, options StateOptions) (Snapshot, error) {
	export, exportErr := c.ExportedIdentity(ctx, options.AllowCleartext)
	if exportErr == nil {
		return Snapshot{
			State: export.State, Exported: true, HasEveryKey: export.FederatedKeysUnread == nil,
			HasDirectory: export.HasDirectory, SignIns: export.SignIns, StaleMemberships: export.StaleMemberships,
		}, nil
	}
	if !exportIsUnavailable(exportErr) {
		return Snapshot{}, exportErr
	}
	state, err := c.listState(ctx, options.KeysOf)
	listed := Snapshot{
		State: state, NotExported: exportErr, HasEveryKey: c.listsEveryKey(ctx), HasDirectory: c.knownToHaveDirectory(),
	}
	if err == nil {
		listed.StaleMemberships = staleMemberships(state)
	}
	return listed, err
}

func (c *Client) exportedState(ctx context.Context, allowCleartext bool) (*iam.State, error) {
	export, err := c.readExport(ctx, allowCleartext)
	return export.State, err
}

func (c *Client) readExport(ctx context.Context, allowCleartext bool) (Export, error) {
	zipped, err := c.Export(ctx, allowCleartext)
	if err != nil {
		return Export{}, err
	}
	export, err := ReadExport(zipped)
	if err != nil {
		return Export{}, iam.Errorf(iam.UnexpectedReply, "the export of %s cannot be read: %w", c.endpoint, err)
	}
	return export, nil
}

// exportIsUnavailable reports whether the listing routes may succeed where the export failed.
func exportIsUnavailable(err error) bool {
	return errors.Is(err, errCleartext) || errors.Is(err, iam.AccessDenied) || errors.Is(err, iam.Unsupported) ||
		errors.Is(err, iam.Failed)
}

// Export is the identity in a server's zip, secrets included.
type Export struct {
	*iam.State
	// Undefined lists the names that the zip gives policies or memberships but does not define, and that State thus
	// lacks: OpenID identities, and users who are gone.
	Undefined []string
	// StaleMemberships holds, by name, the groups that list a user who is gone. State leaves such members out.
	StaleMemberships map[string][]string
	// HasDirectory is true if ExportedIdentity found that the server takes its users from an LDAP directory.
	HasDirectory bool
	// Dialect is the kind of server that made it, or empty if the zip does not show that.
	Dialect backend.Product
	// SignIns holds, by access key, what the keys of plugin and OpenID users keep of their sign-in.
	SignIns map[string]iam.Federation
	// FederatedKeysUnread, unless nil, says why ExportedIdentity could not add the keys that the zip leaves out.
	FederatedKeysUnread error
}

// ReadExport reads any server's zip.
func ReadExport(zipped []byte) (Export, error) {
	state, err := wire.ReadArchive(zipped)
	if err != nil {
		return Export{}, err
	}
	federated, err := wire.ReadFederatedMappings(zipped)
	if err != nil {
		return Export{}, err
	}
	takeLDAPEntries(state, federated)
	undefined := slices.Collect(maps.Keys(federated))
	for name, user := range state.Users {
		user.Policies = iam.NameSet(user.Policies)
		if state.Users[name] = user; user.Status == "" {
			undefined = append(undefined, name)
			delete(state.Users, name)
		}
	}
	stale := staleMemberships(state)
	for name, group := range state.Groups {
		if group.Status == "" {
			undefined = append(undefined, name)
			delete(state.Groups, name)
			continue
		}
		group.Policies = iam.NameSet(group.Policies)
		group.Members = slices.DeleteFunc(
			group.Members,
			func(member string) bool { return state.Users[member].Status == "" },
		)
		state.Groups[name] = group
	}
	export := Export{
		State: state, Undefined: iam.NameSet(undefined), StaleMemberships: stale,
		Dialect: wire.ArchiveProduct(zipped, state.Policies),
	}
	for _, key := range state.ServiceAccounts {
		if _, isUser := state.Users[key.ParentUser]; !isUser {
			export.SignIns, err = wire.ReadSignIns(zipped, federated)
			break
		}
	}
	return export, err
}

// errCleartext marks a refusal to let secrets travel unencrypted.
const errCleartext = iam.Code("cleartext")

func (c *Client) checkConfidential(allowCleartext bool) error {
	if allowCleartext || c.Confidential() {
		return nil
	}
	return iam.Errorf(iam.InvalidInput, "every secret would cross the network to or from %s in %w", c.endpoint,
		errCleartext).
		WithHint("Use https or an SSH tunnel.").
		WithRemedy(iam.RemedyAllowCleartext, "")
}

// Export returns the server's own zip, which holds every secret unencrypted.
func (c *Client) Export(ctx context.Context, allowCleartext bool) ([]byte, error) {
	if err := c.checkConfidential(allowCleartext); err != nil {
		return nil, err
	}
	// RustFS fails the export on meeting a key that has expired, names it as a missing user, and then forgets it.
	for last := ""; ; {
		zipped, err := get(ctx, c, wire.ExportIAM, nil)
		if !errors.Is(err, iam.NoSuchUser) && !errors.Is(err, iam.NoSuchServiceAccount) {
			return zipped, explainIfMisread("export its identity", err)
		}
		if err.Error() == last {
			// The listings would not show that key either, though it is about to work, so they are no way round.
			return nil, iam.Errorf(iam.UnexpectedReply, "the server cannot export its identity: %s", last).
				WithHint("RustFS says so of a key whose request was cut off, until it reloads. Try again in two minutes.")
		}
		last = err.Error()
	}
}

func (c *Client) listState(ctx context.Context, keysOf func(string) bool) (*iam.State, error) {
	var users []iam.User
	var groups []iam.Group
	var policies []iam.Policy
	err := parallel.All(
		func() (err error) { users, err = c.Users(ctx); return err },
		func() (err error) { groups, err = c.Groups(ctx); return err },
		func() (err error) { policies, err = c.Policies(ctx); return err },
	)
	if err != nil {
		return nil, err
	}
	state := iam.NewState()
	for _, user := range users {
		state.Users[user.Name] = user
	}
	for _, group := range groups {
		state.Groups[group.Name] = group
	}
	for _, named := range policies {
		state.Policies[named.Name] = named.Document
	}
	if keysOf != nil && !slices.ContainsFunc(users, func(user iam.User) bool { return keysOf(user.Name) }) {
		return state, nil
	}
	keys, err := c.listKeys(ctx, keysOf)
	for _, key := range keys {
		state.ServiceAccounts[key.AccessKey] = key
	}
	return state, err
}

// listKeys learns from the bulk listing who has keys, and no more: the real servers blank its statuses and parents.
func (c *Client) listKeys(ctx context.Context, keysOf func(string) bool) ([]iam.ServiceAccount, error) {
	owners, err := c.keyOwners(ctx)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(owners, func(owner string, keys wire.UserKeys) bool {
		return len(keys.ServiceAccounts) == 0 || keysOf != nil && !keysOf(owner)
	})
	lists := make([][]iam.ServiceAccount, len(owners))
	err = forEach(ctx, slices.Sorted(maps.Keys(owners)), func(ctx context.Context, i int, owner string) error {
		list, err := c.ServiceAccounts(ctx, owner)
		if lists[i] = list.Keys; errors.Is(err, iam.NoSuchUser) {
			return nil // It was removed since the listing.
		}
		return err
	})
	return slices.Concat(lists...), err
}

// Inventory is every service account on a server, sorted by access key, without secrets.
type Inventory struct {
	Keys []iam.ServiceAccount
	// Partial, unless empty, says which keys may be missing and why.
	Partial string
}

// AllServiceAccounts returns the keys of every parent, root included, each with its true status and policy.
func (c *Client) AllServiceAccounts(ctx context.Context) (Inventory, error) {
	inventory := Inventory{Keys: []iam.ServiceAccount{}}
	export, exportErr := c.exportWithEveryKey(ctx, false)
	if export.FederatedKeysUnread != nil {
		return Inventory{}, export.FederatedKeysUnread
	}
	if exportErr == nil {
		inventory.Keys = slices.AppendSeq(inventory.Keys, maps.Values(export.ServiceAccounts))
	} else {
		if !exportIsUnavailable(exportErr) {
			return Inventory{}, exportErr
		}
		keys, err := c.listKeys(ctx, nil)
		if err != nil {
			return Inventory{}, err
		}
		inventory.Keys = append(inventory.Keys, keys...)
	}
	if exportErr != nil && !c.listsEveryKey(ctx) {
		inventory.Partial = "only the server's export shows all keys of plugin, OpenID and LDAP users, and it could " +
			"not be used: " + exportErr.Error()
	}
	for i, key := range inventory.Keys {
		inventory.Keys[i].SecretKey, inventory.Keys[i].Policy = "", key.Policy.Canonical()
	}
	slices.SortFunc(inventory.Keys, func(a, b iam.ServiceAccount) int { return cmp.Compare(a.AccessKey, b.AccessKey) })
	return inventory, nil
}
