package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
)

// HasDirectory reports whether the server takes its users and groups from an LDAP directory.
// It asks at most once, and not at all if the kind of server or an earlier reply told.
func (c *Client) HasDirectory(ctx context.Context) (bool, error) {
	if known := c.directory.Load(); known != nil {
		return *known, nil
	}
	_, err, _ := c.directoryProbe.Do("", func() (any, error) {
		has, err := readAhead(ctx, c, c.probeDirectory)
		if err == nil {
			c.learnDirectory(has)
		}
		return nil, err
	})
	return c.knownToHaveDirectory(), err
}

const probeGroup = "rcadm-probe"

// probeDirectory asks for a group, since MinIO with a directory describes any name as one without a status.
func (c *Client) probeDirectory(ctx context.Context) (bool, error) {
	server, err := c.traits(ctx)
	if err != nil || !server.Federation.Directory {
		return false, err
	}
	info, err := get(ctx, c, wire.GetGroup, url.Values{"group": {probeGroup}})
	switch {
	case errors.Is(err, iam.ErrNotFound):
		return false, nil
	case !errors.Is(err, iam.AccessDenied):
		return err == nil && info.Status == "", err
	}
	// This needs no rights, but it reaches the directory.
	err = send(ctx, c, wire.ListLDAPKeys, url.Values{"listType": {"users-only"}}, wire.None{})
	switch {
	case err == nil, errors.Is(err, errDirectoryDown):
		return true, nil
	case strings.Contains(err.Error(), wire.NoDirectoryWords), errors.Is(err, iam.Unsupported):
		return false, nil
	default:
		return false, err
	}
}

// seemsToHaveDirectory is HasDirectory for a caller that has another answer to give if this one cannot be had.
func (c *Client) seemsToHaveDirectory(ctx context.Context) bool {
	has, _ := c.HasDirectory(ctx)
	return has
}

// knownToHaveDirectory is HasDirectory as far as the replies so far have told.
func (c *Client) knownToHaveDirectory() bool {
	known := c.directory.Load()
	return known != nil && *known
}

// sawMissingStatus deals with a user or group without a status, which only a server with a directory sends.
func (c *Client) sawMissingStatus(ctx context.Context) error {
	server, err := c.traits(ctx)
	if err != nil {
		return err
	}
	if !server.Federation.Directory {
		return iam.Errorf(iam.UnexpectedReply, "%s sent a user or group without a status", c.endpoint)
	}
	c.learnDirectory(true)
	return nil
}

// explainIfDirectory replaces a server's refusal of a deed that it leaves to its directory.
func (c *Client) explainIfDirectory(ctx context.Context, deed string, refusal error) error {
	if errors.Is(refusal, iam.Conflict) && c.seemsToHaveDirectory(ctx) {
		return iam.ErrOnlyDirectory(deed)
	}
	return refusal
}

// errDirectoryDown marks a failure between the server and its directory.
const errDirectoryDown = iam.Code("LDAP directory")

func (c *Client) directoryDown(message string) error {
	_, cause, _ := strings.Cut(message, wire.DirectoryFailureWords)
	return iam.Errorf(iam.Unreachable, "%s cannot use its %w: %s%s",
		c.endpoint, errDirectoryDown, wire.DirectoryFailureWords, strings.TrimSuffix(cause, ")")).
		WithHint("Check that the directory is up, and the setting that rcadm ldap info shows.")
}

// findInDirectory returns the DNs of those of the logins and DNs that are in the directory now.
func (c *Client) findInDirectory(ctx context.Context, names ...string) ([]string, error) {
	// MinIO crashes on a list of one name that it does not find, so the first is sent twice.
	query := url.Values{"listType": {"users-only"}, "userDNs": append([]string{names[0]}, names...)}
	found, err := get(ctx, c, wire.ListLDAPKeys, query)
	var dns []string
	for dn := range found {
		dns = append(dns, wire.StoredDN(dn))
	}
	return dns, err
}

// ldapMappings returns, by DN, those of the people who hold a policy, directly or through a group.
//
// A group filter may need the login, so its answer wins. It takes a request of its own: of two names for one person
// MinIO keeps the later, and signing sorts them.
func (c *Client) ldapMappings(ctx context.Context, names, logins []string) (map[string]iam.User, error) {
	var byName, byLogin map[string]iam.User
	err := parallel.All(
		func() (err error) { byName, err = c.ldapMappingsOf(ctx, names); return err },
		func() (err error) {
			if !slices.Equal(names, logins) {
				byLogin, err = c.ldapMappingsOf(ctx, logins)
			}
			return err
		},
	)
	maps.Copy(byName, byLogin)
	return byName, err
}

func (c *Client) ldapMappingsOf(ctx context.Context, names []string) (map[string]iam.User, error) {
	entities, err := get(ctx, c, wire.LDAPPolicyEntities, url.Values{"user": names})
	users := map[string]iam.User{}
	for _, mapping := range entities.UserMappings {
		user := iam.NewLDAPUser(wire.StoredDN(mapping.User))
		user.Policies = iam.NameSet(mapping.Policies)
		for _, membership := range mapping.MemberOf {
			user.Groups = append(user.Groups, wire.StoredDN(membership.Group))
		}
		user.Groups = iam.NameSet(user.Groups)
		users[user.Name] = user
	}
	return users, err
}

// userAsSpelled also finds a person who has left but still holds a policy or key, and a local user from before the
// directory.
func (c *Client) userAsSpelled(ctx context.Context, name string) (iam.User, error) {
	login := iam.LikelyLogin(name)
	var found, foundByLogin []string
	var mappings map[string]iam.User
	err := parallel.All(
		func() (err error) { found, err = c.findInDirectory(ctx, name); return err },
		func() (err error) { mappings, err = c.ldapMappings(ctx, []string{name}, []string{login}); return err },
		func() (err error) {
			if login != name {
				foundByLogin, err = c.findInDirectory(ctx, login)
			}
			return err
		},
	)
	switch {
	case err != nil:
		return iam.User{}, err
	case len(found) == 0:
		return c.userBeyondDirectory(ctx, name)
	case iam.IsDN(name) && iam.NormalDN(name) != found[0]:
		earlier, err := c.userUnderEarlierSpelling(ctx, iam.NormalDN(name), found[0])
		if !errors.Is(err, iam.NoSuchUser) {
			return earlier, err
		}
	}
	user, holdsPolicy := mappings[found[0]]
	if !holdsPolicy {
		user = iam.NewLDAPUser(found[0])
	}
	if login == name || slices.Equal(foundByLogin, found) {
		user.Login = login
	}
	return user, nil
}

// userOfDirectory is User on a server with a directory. A group filter or a policy may tell the spellings of a login
// apart, and a key keeps the one with which it was made. So it takes the spelling that finds the most groups, and
// among equals the DN's.
func (c *Client) userOfDirectory(ctx context.Context, name string) (iam.User, error) {
	user, err := c.userAsSpelled(ctx, name)
	if err != nil || user.Login == "" {
		return user, err
	}
	inDN := iam.LikelyLogin(user.Name)
	spellings := []string{strings.ToLower(user.Login)}
	if strings.EqualFold(inDN, user.Login) || strings.Contains(user.Login, "@") {
		spellings = append(spellings, inDN)
	}
	for _, spelling := range iam.Without(spellings, []string{user.Login}) {
		other, err := c.userAsSpelled(ctx, spelling)
		if err != nil && !errors.Is(err, iam.NoSuchUser) {
			return user, err
		}
		isUsual := spelling == inDN && strings.EqualFold(inDN, user.Login)
		if other.Name == user.Name && keepsGroups(other, user) && (isUsual || !keepsGroups(user, other)) {
			user = other
		}
	}
	return user, nil
}

// keepsGroups reports whether a person, under one spelling of the login, has every group that another finds.
func keepsGroups(respelled, user iam.User) bool {
	return len(iam.Without(user.Groups, respelled.Groups)) == 0
}

// userBeyondDirectory finds a user whom the server knows and the directory does not.
func (c *Client) userBeyondDirectory(ctx context.Context, name string) (iam.User, error) {
	var known []iam.User
	var err error
	if iam.IsDN(name) {
		known, err = c.listedLDAPUsers(ctx)
	} else {
		known, err = c.supersededUsers(ctx)
	}
	for _, user := range known {
		if user.Name == name || user.LDAP && iam.FoldDN(user.Name) == iam.FoldDN(name) {
			return user, nil
		}
	}
	return iam.User{}, cmp.Or[error](unlessDenied(err),
		iam.Errorf(iam.NoSuchUser, "there is no user %q in the directory", name).
			WithHint("Give a login, or the DN, which also names a person who has left. See: rcadm user list"))
}

// groupOfDirectory is Group on a server with a directory. The members are those whom the server knows.
func (c *Client) groupOfDirectory(ctx context.Context, name string) (iam.Group, error) {
	groups, err := c.groupsOfDirectory(ctx)
	for _, group := range groups {
		if group.Name == name || group.LDAP && iam.FoldDN(group.Name) == iam.FoldDN(name) {
			return group, nil
		}
	}
	return iam.Group{}, cmp.Or[error](err,
		iam.Errorf(iam.NoSuchGroup, "no group %q holds a policy, and the server knows no other groups", name).
			WithHint("Name a directory's group by its DN. See them all with: rcadm group list"))
}

// storedGroup reads the group of exactly this name on a server with a directory. Any name is one, if only an empty one.
func (c *Client) storedGroup(ctx context.Context, name string) (iam.Group, error) {
	info, err := get(ctx, c, wire.GetGroup, url.Values{"group": {name}})
	group := iam.NewLDAPGroup(name, wire.SplitNames(info.Policy))
	group.LDAP = iam.IsDN(name)
	group.Superseded = !group.LDAP
	return group, err
}

// localGroup reads a group that is about to be changed in a way that a server with a directory cannot.
func (c *Client) localGroup(ctx context.Context, name, deed string) (iam.Group, error) {
	group, err := c.describedGroup(ctx, name)
	if err == nil && group.Status == "" {
		return iam.Group{}, iam.ErrOnlyDirectory(deed)
	}
	return group, err
}
