"""The definition of each supported language, with one module for each family of languages.

    ansible.py          Ansible, and the YAML lexer; playbook.py parses its plays and tasks
    c_family.py         C, C++ and C#
    compiled.py         Dart, Go, Rust and Swift
    infrastructure.py   Bicep, Dockerfile, Puppet and Terraform
    jvm.py              Clojure, Groovy, Java, Kotlin and Scala
    manifests.py        CloudFormation, Compose, Helm, Kubernetes and TOSCA
    python.py           Python and Jupyter notebooks
    scripting.py        Chef, Elixir, Lua, Perl, PowerShell, Ruby and shell
    sql.py              SQL, including dbt
    templates.py        ERB, Go templates and Jinja
    web.py              JavaScript, PHP, Svelte, TypeScript and Vue

A language takes effect when `dormant.languages.registry` lists it.
"""
