package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
)

// peoplePerRequest keeps a query of DNs within the 8 KiB that proxies allow.
const peoplePerRequest = 40

// listedLDAPUsers returns the directory's users who hold a policy or key. It does not ask the directory,
// and so knows neither their groups nor their logins.
func (c *Client) listedLDAPUsers(ctx context.Context) ([]iam.User, error) {
	infos, err := get(ctx, c, wire.ListUsers, nil)
	return ldapUsersAmong(infos), err
}

func ldapUsersAmong(infos map[string]wire.UserInfo) []iam.User {
	var users []iam.User
	for name, info := range infos {
		if iam.IsDN(name) {
			user := iam.NewLDAPUser(name)
			user.Policies = wire.SplitNames(info.PolicyName)
			users = append(users, user)
		}
	}
	return users
}

// askDirectoryAbout gives each user its groups and, if that can be told, its login. It fails if the directory is down.
func (c *Client) askDirectoryAbout(ctx context.Context, users []iam.User) error {
	batches := slices.Collect(slices.Chunk(users, peoplePerRequest))
	return forEach(ctx, batches, func(ctx context.Context, _ int, batch []iam.User) error {
		dns, logins := make([]string, len(batch)), make([]string, len(batch))
		for i, user := range batch {
			dns[i], logins[i] = user.Name, user.Login
			if user.Login == "" {
				logins[i] = iam.LikelyLogin(user.Name)
			}
		}
		var mappings map[string]iam.User
		var found []string
		err := parallel.All(
			func() (err error) { mappings, err = c.ldapMappings(ctx, dns, logins); return err },
			func() (err error) { found, err = c.findInDirectory(ctx, logins...); return err },
		)
		for i, user := range batch {
			batch[i].Groups = iam.NameSet(mappings[user.Name].Groups)
			if slices.Contains(found, user.Name) {
				batch[i].Login = logins[i]
			}
		}
		return err
	})
}

// preferLikelyLogins replaces the login that a key recorded, which may be an e-mail address or have another letter case,
// with the DN's first value where the directory takes that for the person's login too, and finds the same groups.
func (c *Client) preferLikelyLogins(ctx context.Context, users []iam.User) error {
	var differing []*iam.User
	for i, user := range users {
		if user.Login != "" && user.Login != iam.LikelyLogin(user.Name) {
			differing = append(differing, &users[i])
		}
	}
	batches := slices.Collect(slices.Chunk(differing, peoplePerRequest))
	return forEach(ctx, batches, func(ctx context.Context, _ int, batch []*iam.User) error {
		logins, recorded := make([]string, len(batch)), make([]string, len(batch))
		for i, user := range batch {
			logins[i], recorded[i] = iam.LikelyLogin(user.Name), user.Login
		}
		var found []string
		var asLikely, asRecorded map[string]iam.User
		err := parallel.All(
			func() (err error) { found, err = c.findInDirectory(ctx, logins...); return err },
			func() (err error) { asLikely, err = c.ldapMappingsOf(ctx, logins); return err },
			func() (err error) { asRecorded, err = c.ldapMappingsOf(ctx, recorded); return err },
		)
		for i, user := range batch {
			if slices.Contains(found, user.Name) && keepsGroups(asLikely[user.Name], asRecorded[user.Name]) {
				user.Login = logins[i]
			}
		}
		return err
	})
}

// usersOfDirectory is Users on a server with a directory, given the server's own listing.
func (c *Client) usersOfDirectory(ctx context.Context, infos map[string]wire.UserInfo) ([]iam.User, error) {
	people := ldapUsersAmong(infos)
	var superseded []iam.User
	err := parallel.All(
		func() error { return c.askDirectoryAbout(ctx, people) },
		func() (err error) { superseded, err = c.supersededUsers(ctx); return err },
	)
	if err != nil {
		return nil, err
	}
	users := append(append([]iam.User{}, people...), superseded...)
	slices.SortFunc(users, func(a, b iam.User) int { return strings.Compare(a.Name, b.Name) })
	return users, nil
}

// supersededUsers returns the local users of a server with a directory, which its listing leaves out. Without the
// export, only those who hold a policy are found, and they are taken to be enabled.
func (c *Client) supersededUsers(ctx context.Context) ([]iam.User, error) {
	state, err := c.exportedState(ctx, false)
	if exportIsUnavailable(err) {
		state, err = c.localPolicyHolders(ctx)
	}
	if err != nil {
		return nil, err
	}
	var users []iam.User
	for _, user := range state.Users {
		if !user.LDAP {
			user.Superseded, user.SecretKey = true, ""
			users = append(users, user)
		}
	}
	return users, nil
}

func (c *Client) localPolicyHolders(ctx context.Context) (*iam.State, error) {
	entities, err := get(ctx, c, wire.PolicyEntities, nil)
	state := iam.NewState()
	for _, mapping := range entities.PolicyMappings {
		for _, name := range mapping.Users {
			policies := iam.NameSet(state.Users[name].Policies, []string{mapping.Policy})
			state.Users[name] = iam.User{Name: name, Status: iam.Enabled, Policies: policies, Groups: []string{}}
		}
	}
	return state, err
}

// groupsOfDirectory is Groups on a server with a directory. It returns those that hold a policy.
func (c *Client) groupsOfDirectory(ctx context.Context) ([]iam.Group, error) {
	var groups []iam.Group
	var people []iam.User
	err := parallel.All(
		func() error {
			names, err := c.GroupNames(ctx)
			if err != nil {
				return err
			}
			groups = make([]iam.Group, len(names))
			return forEach(ctx, names, func(ctx context.Context, i int, name string) (err error) {
				groups[i], err = c.storedGroup(ctx, name)
				return err
			})
		},
		func() (err error) {
			if people, err = c.listedLDAPUsers(ctx); err == nil {
				err = c.askDirectoryAbout(ctx, people)
			}
			return unlessDenied(err)
		},
	)
	if err != nil {
		return nil, err
	}
	members := membersByGroup(people)
	for i, group := range groups {
		groups[i].Members = iam.NameSet(members[group.Name])
	}
	return groups, nil
}

func membersByGroup(users []iam.User) map[string][]string {
	members := map[string][]string{}
	for _, user := range users {
		for _, group := range user.Groups {
			members[group] = append(members[group], user.Name)
		}
	}
	return members
}

// LDAPUsers looks logins and DNs up in the directory, and returns by each given name the person, if there is one.
func (c *Client) LDAPUsers(ctx context.Context, names []string) (map[string]iam.User, error) {
	people := map[string]iam.User{}
	var adding sync.Mutex
	add := func(name string, user iam.User) {
		adding.Lock()
		defer adding.Unlock()
		people[name] = user
	}
	// DNs can be matched to a reply, and so share requests. A login needs its own.
	dns := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !iam.IsDN(name) })
	err := parallel.All(
		func() error {
			batches := slices.Collect(slices.Chunk(dns, peoplePerRequest))
			return forEach(ctx, batches, func(ctx context.Context, _ int, batch []string) error {
				found, err := c.findInDirectory(ctx, batch...)
				for _, name := range batch {
					folded := iam.FoldDN(name)
					if i := slices.IndexFunc(found, func(dn string) bool { return iam.FoldDN(dn) == folded }); i >= 0 {
						add(name, iam.NewLDAPUser(found[i]))
					}
				}
				return err
			})
		},
		func() error {
			return forEach(ctx, iam.Without(names, dns), func(ctx context.Context, _ int, login string) error {
				found, err := c.findInDirectory(ctx, login)
				for _, dn := range found {
					user := iam.NewLDAPUser(dn)
					user.Login = login
					add(login, user)
				}
				return err
			})
		},
	)
	if err != nil {
		return nil, err
	}
	given := slices.Sorted(maps.Keys(people))
	users := make([]iam.User, len(given))
	for i, name := range given {
		users[i] = people[name]
	}
	err = c.askDirectoryAbout(ctx, users)
	for i, name := range given {
		people[name] = users[i]
	}
	return people, err
}

// takeLDAPEntries moves what an export holds about a directory's users and groups into its state.
// mappings holds the policies of all federated identities, and loses those that were moved.
func takeLDAPEntries(state *iam.State, mappings map[string][]string) {
	for name, policies := range mappings {
		if iam.IsDN(name) {
			user := iam.NewLDAPUser(name)
			user.Policies = iam.NameSet(policies)
			state.Users[name] = user
			delete(mappings, name)
		}
	}
	for name, group := range state.Groups {
		if group.Status == "" && iam.IsDN(name) {
			state.Groups[name] = iam.NewLDAPGroup(name, group.Policies)
		}
	}
	for _, accessKey := range slices.Sorted(maps.Keys(state.ServiceAccounts)) {
		key := state.ServiceAccounts[accessKey]
		if key.LDAP == nil {
			continue
		}
		user := iam.NewLDAPUser(key.ParentUser)
		user.Policies, user.Login = iam.NameSet(state.Users[user.Name].Policies), key.LDAP.Login
		state.Users[user.Name] = user
	}
}

// completeDirectory adds to an export what only the directory knows. If the server has no directory, its entries for
// one are left over from an earlier setting, and become Undefined.
func (c *Client) completeDirectory(ctx context.Context, export *Export) (err error) {
	var people []iam.User
	var leftOver []string
	for name, user := range export.Users {
		if user.LDAP {
			people, leftOver = append(people, user), append(leftOver, name)
		}
	}
	for name, group := range export.Groups {
		if group.LDAP {
			leftOver = append(leftOver, name)
		}
	}
	if len(leftOver) > 0 || c.directory.Load() != nil {
		if export.HasDirectory, err = c.HasDirectory(ctx); err != nil {
			return err
		}
	}
	if !export.HasDirectory {
		maps.DeleteFunc(export.Users, func(_ string, user iam.User) bool { return user.LDAP })
		maps.DeleteFunc(export.Groups, func(_ string, group iam.Group) bool { return group.LDAP })
		export.Undefined = iam.NameSet(export.Undefined, leftOver)
		return nil
	}
	if err := cmp.Or(c.preferLikelyLogins(ctx, people), c.askDirectoryAbout(ctx, people)); err != nil {
		return err
	}
	for name, user := range export.Users {
		user.Superseded = true
		export.Users[name] = user
	}
	for _, user := range people {
		export.Users[user.Name] = user
	}
	members := membersByGroup(people)
	for name, group := range export.Groups {
		if group.Superseded = !group.LDAP; group.LDAP {
			group.Members = iam.NameSet(members[name])
		}
		export.Groups[name] = group
	}
	return nil
}

// noticeDirectory has the server's description read, which says whether it has a directory. Most who read a whole
// server need the description anyway.
func (c *Client) noticeDirectory(ctx context.Context) error {
	server, err := c.traits(ctx)
	if err == nil && server.Federation.Directory {
		_, err = c.Server(ctx)
	}
	if errors.Is(err, iam.ErrUnreachable) {
		return err
	}
	return nil
}
