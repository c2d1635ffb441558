package settings

// Plugins says which nodes may reach outside the server, and how far.
type Plugins struct {
	Enabled []string
}

var pluginKeys = []Key{
	{"plugins.enabled", "", "", "The node types that may reach outside the server, with commas between.",
		list(func(s *Settings) *[]string { return &s.Plugins.Enabled })},
}
