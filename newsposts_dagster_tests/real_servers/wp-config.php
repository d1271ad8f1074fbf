<?php
// The test site's configuration. It makes no HTTP call of its own, and runs no cron.
define('DB_NAME', 'wordpress');
define('DB_USER', 'root');
define('DB_PASSWORD', '');
define('DB_HOST', '127.0.0.1:' . getenv('DB_PORT'));
define('DB_CHARSET', 'utf8mb4');
define('WP_HOME', 'http://' . ($_SERVER['HTTP_HOST'] ?? '127.0.0.1'));
define('WP_SITEURL', WP_HOME);
define('WP_ENVIRONMENT_TYPE', 'local');  // allows application passwords over http
define('WP_HTTP_BLOCK_EXTERNAL', true);
define('DISABLE_WP_CRON', true);
define('AUTOMATIC_UPDATER_DISABLED', true);
$table_prefix = 'wp_';

require_once ABSPATH . 'wp-includes/plugin.php';
add_filter('pre_http_request', fn() => new WP_Error('blocked', 'The test site makes no HTTP calls.'));
add_filter('pre_option_permalink_structure', fn() => file_exists(ABSPATH . 'pretty') ? '/%postname%/' : '');
add_filter('pre_option_rewrite_rules', fn() => file_exists(ABSPATH . 'pretty') ? false : []);
require_once ABSPATH . 'wp-settings.php';
