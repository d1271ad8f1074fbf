<?php
// Installs the site in the current folder, and prints each user's id and application password.
define('WP_INSTALLING', true);
function wp_new_blog_notification() {}
function wp_mail() { return true; }
require 'wp-load.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';

wp_install('News', 'admin', 'admin@example.com', false, '', wp_generate_password());
update_option('timezone_string', 'Asia/Tokyo');
update_option('default_pingback_flag', 0);
wp_insert_term('Ports & ships', 'category');

$users = [];
foreach (['administrator', 'editor', 'author', 'contributor'] as $role) {
    $user = ['user_login' => $role, 'user_email' => "$role@example.com", 'role' => $role];
    $id = wp_insert_user($user + ['user_pass' => wp_generate_password()]);
    [$password] = WP_Application_Passwords::create_new_application_password($id, ['name' => 'tests']);
    $users[$role] = ['id' => $id, 'password' => WP_Application_Passwords::chunk_password($password)];
}
echo json_encode($users);
